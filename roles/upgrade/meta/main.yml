---
dependencies:
  - k3s_settings
