import pytest

from fimlreport import InputError
from tests.docs.examples import follow
from tests.docs.pages import PAGES


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_example_of_a_page_runs(page, tmp_path):
    follow(page, tmp_path)


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("```python\nstudy.fit()\n```", NameError, "study"),
        ("```python\n1 + 1\n```\n\n```text\n3\n```", AssertionError, "it printed"),
        ("```sh\nfalse && true\n```", AssertionError, "false"),
        ("```sh\nmake demo && false\n```", AssertionError, "make demo"),
        ("```sh\nmake dinner\n```", AssertionError, "dinner"),
        ('```sh\npip install ".[everything]"\n```', AssertionError, "no extra"),
        ("```sh\nfimlreport run a.yaml --scheduler here --job 2\n```", AssertionError, "--job"),
        ("```sh\npython -m benchmarks.absent\n```", FileNotFoundError, "absent"),
        ("`fimlreport demo`\n\n```yaml\nauxiliary: [stain]\n```", InputError, "stain"),
        ("`fimlreport demo`\n\n```yaml\nscenarios: {A: {auxiliary: [stain]}}\n```", InputError, "stain"),
        ("```bash\ntrue\n```", AssertionError, "nothing runs"),
        ("```\ntrue\n```", AssertionError, "nothing runs"),
        ("Run\n\n    true\n", AssertionError, "nothing runs"),
    ],
)
def test_a_wrong_or_unrun_example_fails(text, error, message, tmp_path):
    (page := tmp_path / "page.md").write_text(text)
    with pytest.raises(error, match=message):
        follow(page, tmp_path)
