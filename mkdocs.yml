site_name: era-lab
use_directory_urls: false # so that the built pages open from a folder
exclude_docs: screenshots.py

theme:
  name: readthedocs
  highlightjs: false # it would be fetched from another host
  navigation_depth: 2
extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_section_style: list
            heading_level: 3
            inherited_members: true
            line_length: 100
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn

nav:
  - Start here: index.md
  - Tutorials:
      - Your first study: first-study.md
      - From a table to a decision: tutorial.md
      - Solve a differential equation: equations.md
      - Write a plugin: plugin-tutorial.md
  - How to compare methods:
      - Use the terminal interface: interface.md
      - Run experiments from Python: python.md
      - Train a PyTorch or JAX model: frameworks.md
      - Keep and report a study: studies.md
      - Find out why a run failed: replay.md
      - Gate a change in CI: ci.md
  - How to model data:
      - Fit a table: fitting.md
      - Use a model: using-a-model.md
      - Export a model: export.md
      - Use it in scikit-learn: scikit-learn.md
      - Model a dynamic system: dynamics.md
  - How to minimise:
      - Fit a formula: curve-fitting.md
      - Minimise a function: minimize.md
      - Search for a global minimum: global-search.md
  - Reference:
      - Glossary: glossary.md
      - Command line: command-line.md
      - Scenarios: scenarios.md
      - Tasks, optimisers and steps: methods.md
      - Global strategies: strategies.md
      - Statistics: statistics.md
      - Result stores: stores.md
      - Reading data: data.md
      - MATLAB's names: matlab.md
      - Python API: api.md
      - Plugins: plugin-reference.md
      - Plugin API: plugin-api.md
  - Measurements:
      - Performance: performance.md
      - Shepherd 1995: shepherd1995.md
      - Beyond the thesis: extensions.md
      - Petalas 2004: petalas2004.md
  - Development:
      - Contributing: contributing.md
      - Architecture: architecture.md
