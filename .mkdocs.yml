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
nav:
  - index.md
  - tables.md
  - solvers.md
  - large-data.md
  - ecosystem.md
  - deployment.md
  - hpelm.md
  - methods.md
  - papers.md
  - performance.md
  - file-format.md
  - api.md
  - benchmarks.md
  - contributing.md
