site_name: pygrf_targeting
strict: true
theme:
  name: material
  font: false
markdown_extensions:
  - tables
  - pymdownx.superfences
  - pymdownx.arithmatex: { generic: true }
extra_javascript:
  - https://cdn.jsdelivr.net/npm/mathjax@3/es5/tex-mml-chtml.js
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options: { show_source: false, show_root_heading: true, inherited_members: true, show_bases: false }
validation:
  anchors: warn
nav:
  - index.md
  - installation.md
  - Analysing an experiment:
      - reading-files.md
      - experiment.md
      - analysis.md
      - report.md
      - command-line.md
      - replication.md
      - clusters.md
  - Deciding whom to treat:
      - policies.md
      - policy-trees.md
      - several-arms.md
      - doses.md
  - grf:
      - grf.md
      - grf-differences.md
  - Evidence:
      - methods.md
      - validation.md
      - speed.md
  - troubleshooting.md
  - reference.md
