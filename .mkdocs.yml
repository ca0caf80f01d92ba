site_name: fastelm
theme:
  name: material
  font: false
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 3
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_source: false
            filters: ["!^_"]
exclude_docs: "*.py"
nav:
  - Overview: index.md
  - Guides:
      - guides/csv-to-onnx.md
      - guides/from-boosters.md
      - guides/credit.md
      - guides/rare-events.md
      - guides/counts.md
      - guides/time-to-event.md
      - guides/forecasting.md
      - guides/intervals.md
      - guides/surrogates.md
  - performance.md
  - Reference:
      - fitting.md
      - tables.md
      - solvers.md
      - explanations.md
      - large-data.md
      - ecosystem.md
      - deployment.md
      - hpelm.md
      - file-format.md
      - api.md
      - changelog.md
  - Background:
      - methods.md
      - papers.md
      - measurements.md
  - Maintaining:
      - benchmarks.md
      - contributing.md
