---
- name: Keep a route that a router advertises
  ansible.builtin.include_tasks: advertisements.yml
  when: "':' in k3s_settings_plan.network.settings.ranges | join"

- name: Forward packets
  ansible.posix.sysctl:
    name: "{{ item }}"
    value: "1"
    sysctl_file: /etc/sysctl.d/90-k3s.conf
    sysctl_set: true
    reload: false
  # IPv6 forwarding turns router advertisements off, so only a cluster with IPv6 ranges gets it.
  loop: >-
    {{ ['net.ipv4.ip_forward']
       + (['net.ipv6.conf.all.forwarding'] if ':' in k3s_settings_plan.network.settings.ranges | join else []) }}

# A system container has none, and uses those that its host has loaded.
- name: Look for the kernel's modules
  ansible.builtin.stat:
    path: /lib/modules/{{ ansible_facts.kernel }}
  register: k3s_kernel_modules

- name: Load kernel modules, now and at boot
  community.general.modprobe:
    name: "{{ item }}"
    persistent: present
  loop: [br_netfilter, overlay]
  when: k3s_kernel_modules.stat.exists

- name: Look for the memory cgroup
  ansible.builtin.command:
    argv: [grep, -qsE, '(^| )memory( |$)|^memory\s.*\s1$', /sys/fs/cgroup/cgroup.controllers, /proc/cgroups]
  register: k3s_memory_cgroup
  check_mode: false
  changed_when: false
  failed_when: false

- name: Turn the memory cgroup on
  ansible.builtin.include_tasks: cgroup.yml
  when: k3s_memory_cgroup.rc != 0
