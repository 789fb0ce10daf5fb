# For `dagster dev` in a checkout. FAIRWATCH_WORKSPACE picks the workspace; the default is demo/.
load_from:
  - python_module:
      module_name: assets.definitions
      location_name: fairwatch
