site_name: oel-envs
site_description: Environments and single-file trainers for open-ended learning
use_directory_urls: false  # The built site also opens as plain files.
hooks: [tools/site_hooks.py]
watch: [README.md, oel_envs, trainers]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, navigation.footer]

extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            filters: public
            merge_init_into_class: true
            show_root_heading: true
            show_root_full_path: false
            show_signature_annotations: true
            show_source: false

not_in_nav: /source/
validation:
  anchors: warn
  unrecognized_links: warn

nav:
  - Start:
      - Home: index.md
      - Install: install.md
      - Gallery: gallery.md
      - Pretrained agents: pretrained.md
      - Tour: source/examples/tour.ipynb.md
      - Change a trainer: tutorial.md
  - Environments:
      - levels.md
      - maze.md
      - minigrid.md
      - sokoban.md
      - navigation.md
      - walker.md
      - griddly.md
      - sparse.md
      - builder_game.md
  - Your own:
      - new_game.md
      - worlds.md
      - grids.md
      - own_env.md
      - wrapped.md
  - Algorithms:
      - plr.md
      - paired.md
      - poet.md
      - erl.md
      - learner.md
      - curricula.md
  - Studies:
      - runs.md
      - sweeps.md
      - evaluation.md
      - export.md
      - cluster.md
      - integrations.md
  - Results:
      - results.md
      - results/league.md
      - results/navigation.md
      - results/poet.md
      - results/erl.md
      - results/learner.md
      - results/worlds.md
      - results/grids.md
      - results/griddly.md
      - results/wrapped.md
      - results/runs.md
  - Reference:
      - api.md
      - glossary.md
      - architecture.md
      - changelog.md
      - contributing.md
