---
# With forwarding on, the kernel heeds a router only where accept_ra is 2. Where it is 0, a daemon does the listening.
- name: Find the interfaces whose default route the kernel has learned
  ansible.builtin.shell: |
    for name in $(ip -6 route show default proto ra | sed -n 's/.* dev \([^ ]*\).*/\1/p'); do
      grep -qx 0 "/proc/sys/net/ipv6/conf/$name/accept_ra" || echo "$name"
    done
  register: k3s_advertised
  check_mode: false
  changed_when: false

- name: Have them go on listening
  ansible.posix.sysctl:
    name: net.ipv6.conf.{{ item | replace('.', '/') }}.accept_ra
    value: "2"
    sysctl_file: /etc/sysctl.d/90-k3s.conf
    sysctl_set: true
    reload: false
  loop: "{{ k3s_advertised.stdout_lines | unique }}"
