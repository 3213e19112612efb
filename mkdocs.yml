site_name: jaxsigma
site_dir: build/site
use_directory_urls: false # so that the site opens from disk
theme:
  name: readthedocs
hooks:
  - docs/api/generate.py
exclude_docs: |
  *.py
  __pycache__/
markdown_extensions:
  - toc:
      permalink: true
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: google
            docstring_options:
              warn_missing_types: false
            docstring_section_style: list
            members_order: source
            separate_signature: true
            show_signature_annotations: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false
