---
# Takes the nodes of k3s_remove_nodes out of the cluster, and k3s off their hosts.

- name: Remove nodes
  hosts: all
  gather_facts: false
  become: true
  any_errors_fatal: true
  roles:
    - ../roles/k3s_settings
  tasks:
    - ansible.builtin.meta: end_host
      when: not k3s_settings_is_node

    - name: Drain them, have the cluster forget them, and uninstall k3s
      quorate.k3s.remove:
        addresses: >-
          {%- set addresses = {} -%}
          {%- for host in groups.all -%}
          {%- set _ = addresses.update({host: hostvars[host].ansible_host | default(host)}) -%}
          {%- endfor -%}
          {{ addresses }}
      run_once: true
