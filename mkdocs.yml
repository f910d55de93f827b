# `make docs` builds the manual into build/site. The pages stay where they are, so their links work as plain Markdown too.
site_name: numeral-arith
docs_dir: .
site_dir: build/site
strict: true
use_directory_urls: false
# The theme's own files, in assets/, go through this list too.
exclude_docs: |
  *
  !/assets/**
  !/README.md
  !/CONTRIBUTING.md
  !/CHANGELOG.md
  !/docs/*.md
  !/examples/*.ipynb
  !/metrics/*/README.md
  !/results/README.md
  !/results/**/*.png
  !/results/**/*.csv
  !/results/*.json
not_in_nav: /metrics/
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
  links:
    not_found: warn

theme:
  name: material
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy]
plugins: [search, same-dir]
hooks: [docs/reference.py]
markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true}

nav:
  - Overview: README.md
  - Tutorial: docs/tutorial.md
  - How to:
      - Bring your own task: docs/own-tasks.md
      - Bring your own data: docs/own-data.md
      - Bring your own method: docs/own-methods.md
      - Train: docs/training.md
      - Mix tasks, or use a curriculum: docs/mixtures.md
      - Sweep a grid: docs/sweeps.md
      - Draw reports: docs/reports.md
      - Look inside a model: docs/dissect.md
      - Find wrong answers: docs/verify.md
      - Score any model's answers: docs/score.md
      - Probe a pretrained model: docs/probe.md
      - Teach a chat model: docs/language-models.md
      - Export for other trainers: docs/other-trainers.md
      - Use GPUs and clusters: docs/scaling.md
      - Publish: docs/publishing.md
  - Findings:
      - Choosing a tokenizer: docs/tokenizers.md
      - Longer numbers: docs/positions.md
      - A proof at every length: docs/proof.md
      - The numeral-systems paper: docs/numeral-systems.md
      - The multiplication paper: docs/multiplication.md
      - Speed: docs/speed.md
      - Remaking the results: results/README.md
  - Reference:
      - Functions and commands: docs/reference.md
      - Data and tokens: docs/data.md
      - Metrics: docs/metrics.md
      - Glossary: docs/glossary.md
      - Changelog: CHANGELOG.md
  - Development:
      - Contributing: CONTRIBUTING.md
      - Architecture: docs/architecture.md
