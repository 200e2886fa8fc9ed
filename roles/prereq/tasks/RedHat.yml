---
- name: Install the package that has br_netfilter
  ansible.builtin.package:
    name: "{{ 'kernel-uek-modules-extra' if 'uek' in ansible_facts.kernel else 'kernel-modules-extra' }}"
  when: ansible_facts.distribution_major_version == '10'

- name: Ask whether nm-cloud-setup is on
  ansible.builtin.command: systemctl is-enabled nm-cloud-setup.service
  register: k3s_cloud_setup
  check_mode: false
  changed_when: false
  failed_when: false

- name: Check that it will not break the pods' routes
  ansible.builtin.fail:
    msg: Run `systemctl disable nm-cloud-setup.service nm-cloud-setup.timer` and reboot.
  when: k3s_cloud_setup.rc == 0 and ansible_facts.distribution_version is version('8.4', '<')

- name: Install k3s's SELinux policy from airgap_dir
  ansible.builtin.include_tasks: airgap_policy.yml
  when:
    - airgap_dir | default('', true) != ''
    - ansible_facts.selinux.status == 'enabled'
    - not extra_install_envs.INSTALL_K3S_SKIP_SELINUX_RPM | default(false) | bool

- name: Install k3s's SELinux policy
  when:
    - airgap_dir | default('', true) == ''
    - ansible_facts.selinux.status == 'enabled'
    - not extra_install_envs.INSTALL_K3S_SKIP_SELINUX_RPM | default(false) | bool
    - extra_install_envs.INSTALL_K3S_SKIP_DOWNLOAD | default('') | lower not in ['true', 'selinux']
  block:
    - name: Add the policy's repository
      ansible.builtin.copy:
        dest: /etc/yum.repos.d/rancher-k3s-common.repo
        mode: "0644"
        force: false
        content: |
          [rancher-k3s-common-stable]
          name=k3s
          baseurl=https://rpm.rancher.io/k3s/stable/common/centos/{{ 8 if ansible_facts.distribution_major_version == '8' else 9 }}/noarch
          gpgcheck=1
          gpgkey=https://rpm.rancher.io/public.key
      register: k3s_selinux_repository

    - name: Install the policy
      ansible.builtin.package:
        name: [container-selinux, k3s-selinux]
      when: not (ansible_check_mode and k3s_selinux_repository is changed)
      ignore_errors: "{{ extra_install_envs.INSTALL_K3S_SELINUX_WARN | default(false) | bool }}"
