site_name: dnfsim
theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 2
use_directory_urls: false
hooks: [scripts/manual.py]
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            docstring_section_style: list
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }
