---
k3s_settings_server_addresses: >-
  {%- set addresses = [] -%}
  {%- for server in groups[server_group] | default([]) -%}
  {%- set _ = addresses.append(hostvars[server].ansible_host | default(server)) -%}
  {%- endfor -%}
  {{ addresses }}
k3s_settings_plan: >-
  {{ (k3s_decision | mandatory('the role quorate.k3s.discover must run before the other k3s roles')).plan }}
k3s_settings_assignment: "{{ k3s_settings_plan.nodes[inventory_hostname] }}"
k3s_settings_is_node: "{{ server_group in group_names or agent_group in group_names }}"
