"""What a column's name says of it."""

import re

_CODE = r"( ?(id|no|nr|num|number|code|cd|n))?"
SITE_NAME = re.compile(
    r"(study |clinical |trial |seq |ms |assay )?(site|cent(er|re)|clinic|hospital|institution|investigator|country|"
    rf"region|batch|plate|lane|lab|operator|cage|race|ethnicity){_CODE}"
)
GROUP_NAME = re.compile(rf"(study |treatment )?(arm|group|treatment|trt|cohort|diagnosis|subtype|condition){_CODE}")


def name_words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))
