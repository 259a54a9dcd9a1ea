site_name: tsrep
strict: true
validation:
  anchors: warn
  omitted_files: warn
theme:
  name: material
  font: false # or every page would call Google
  features: [content.code.copy, navigation.sections]
markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true
      # The same anchors as on GitHub.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            separate_signature: true
            merge_init_into_class: true
            members_order: source
nav:
  - index.md
  - tutorial.md
  - glossary.md
  - Using it: [runs.md, report.md, python.md, data.md, series.md, sweeps.md, adding-a-model.md]
  - The measures: [layers.md, geometry.md, reading.md, paper.md, penalties.md, study.md]
  - The methods: [forecasting.md, models.md, pretrained.md, neuralprophet.md, tst.md, smart.md, classifiers.md, maps.md]
  - Reference: [api.md, performance.md, architecture.md]
