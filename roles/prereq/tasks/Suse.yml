---
- name: Install the AppArmor parser
  ansible.builtin.package:
    name: apparmor-parser
  when: ansible_facts.apparmor.status == 'enabled' and ansible_facts.distribution_major_version | int < 16
