site_name: fimlreport
site_description: Full-information maximum likelihood for studies with missing values, in one shareable report
use_directory_urls: false  # so that the built site also opens from a folder

theme:
  name: material
  font: false  # the site makes no request to another host
  features: [navigation.sections, navigation.footer, content.code.copy]

extra_css: [site.css]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            # The keywords and the sections' methods are added when a class is made, so the package must be imported.
            force_inspection: true
            inherited_members: true
            filters: ["!^_"]
            show_root_heading: true
            show_root_full_path: false
            show_bases: false
            show_source: false
            show_signature: true
            docstring_style: google

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

validation:
  omitted_files: warn
  anchors: warn

nav:
  - Start:
      - Overview: index.md
      - jobs/layers.md
      - jobs/trial.md
      - jobs/cohort.md
      - jobs/proteomics.md
      - jobs/missing-layer.md
  - Guide:
      - reading-the-report.md
      - explorer.md
      - choosing-a-method.md
      - privacy.md
      - from-sas-and-r.md
      - glossary.md
  - Kinds of study:
      - visits.md
      - trend.md
      - blocks.md
      - binary-and-counts.md
      - limits.md
      - many-outcomes.md
      - screens.md
      - relations.md
      - subgroups.md
      - association.md
      - planning.md
  - Reference:
      - study-file.md
      - data-files.md
      - report.md
      - python.md
      - api.md
  - Methods:
      - methods.md
      - design-methods.md
      - screen-methods.md
      - borrowing.md
      - auxiliaries.md
      - imputation.md
      - weighting.md
      - sensitivity.md
      - selection.md
      - simulation.md
      - rules.md
  - Evidence:
      - validation.md
      - calibration.md
      - performance.md
  - For developers:
      - architecture.md
