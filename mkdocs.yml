site_name: pm4py_ext
nav:
  - Start: index.md
  - Tutorials:
      - In a pm4py script: with-pm4py.md
      - Logs and files: logs.md
      - Running cases and outlier dates: exports.md
      - The report: report.md
      - Alignments: alignments.md
      - Nets: nets.md
      - Decisions: decisions.md
      - Features and leakage: features.md
      - Why an outcome occurs: outcomes.md
      - Prediction: prediction.md
      - Time: time.md
      - Valuation: valuation.md
      - Posets and languages: posets.md
      - Comparing sites: comparison.md
      - Change points: change-points.md
      - On a cluster: cluster.md
  - Reference: reference.md
  - Methods: methods.md
  - Limits and model files: limits.md
  - Figures:
      - Method and data: figures.md
      - The report: figures/report.md
      - Reading: figures/reading.md
      - Alignments: figures/alignments.md
      - Nets: figures/nets.md
      - Decisions: figures/decisions.md
      - Outcomes: figures/outcomes.md
      - Prediction: figures/prediction.md
      - Time: figures/time.md
      - Valuation: figures/valuation.md
      - Comparison: figures/comparison.md
      - Change points: figures/change-points.md
theme:
  name: readthedocs
  highlightjs: false
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            separate_signature: true
