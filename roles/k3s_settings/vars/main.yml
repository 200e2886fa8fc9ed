---
k3s_settings_server_addresses: >-
  {%- set addresses = [] -%}
  {%- for server in groups[server_group] | default([]) -%}
  {%- set _ = addresses.append(hostvars[server].ansible_host | default(server)) -%}
  {%- endfor -%}
  {{ addresses }}
k3s_settings_assignment: "{{ k3s_decision.plan.nodes[inventory_hostname] }}"
