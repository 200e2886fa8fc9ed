---
- name: Copy the policy's packages
  ansible.builtin.copy:
    src: "{{ item }}"
    dest: /var/cache/k3s-selinux/
    mode: "0644"
  with_fileglob: ["{{ airgap_dir }}/*selinux*.rpm"]
  register: k3s_policy_packages

- name: Install them
  ansible.builtin.dnf:
    name: "{{ k3s_policy_packages.results | map(attribute='dest') }}"
    disablerepo: "*"
    disable_gpg_check: true
  when: k3s_policy_packages.results | length > 0 and not (ansible_check_mode and k3s_policy_packages is changed)
  ignore_errors: "{{ extra_install_envs.INSTALL_K3S_SELINUX_WARN | default(false) | bool }}"
