---
- name: Check that there is something to upgrade
  ansible.builtin.fail:
    msg: "k3s is not installed on {{ k3s_settings_plan.blank | join(', ') }}; k3s.site installs it"
  when: k3s_upgrade_only | default(false) and k3s_settings_plan.blank | length > 0
  run_once: true

- name: Save etcd before the version changes
  quorate.k3s.snapshot:
    name: "before-{{ k3s_version | replace('+', '-') }}"
  when: inventory_hostname == k3s_settings_plan.snapshot_on
