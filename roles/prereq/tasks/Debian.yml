---
- name: Install the AppArmor parser
  ansible.builtin.package:
    name: apparmor
  when:
    - ansible_facts.apparmor.status == 'enabled'
    - ansible_facts.distribution == 'Debian' and ansible_facts.distribution_major_version == '11'

- name: Install the VXLAN module of a Raspberry Pi
  ansible.builtin.package:
    name: linux-modules-extra-raspi
  when:
    - ansible_facts.distribution == 'Ubuntu' and ansible_facts.kernel.endswith('-raspi')
    - ansible_facts.distribution_version is version('21.10', '>=')
    - ansible_facts.distribution_version is version('23.10', '<=')
