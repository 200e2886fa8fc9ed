---
- name: Keep a server's baseline, in the manner of a hardening role
  hosts: bench
  become: true
  vars:
    home: /srv/bench
    teams: [audit, build, data, edge]
    options: {PermitRootLogin: "no", MaxAuthTries: 3, X11Forwarding: "no", LoginGraceTime: 30, LogLevel: VERBOSE}
  tasks:
    - name: Create the folders
      ansible.builtin.file: {path: "{{ home }}/{{ item }}", state: directory, mode: "0750"}
      loop: [etc, etc/rules.d, keys, log]
    - name: Keep the groups
      ansible.builtin.group: {name: "{{ item }}"}
      loop: "{{ teams }}"
    - name: Keep unwanted packages away
      ansible.builtin.package: {name: [telnetd, rsh-server, nis], state: absent}
    - name: Start from the packaged settings
      ansible.builtin.copy: {src: /etc/ssh/sshd_config, dest: "{{ home }}/etc/sshd_config", remote_src: true, force: false, mode: "0600"}
    - name: Set the options
      ansible.builtin.lineinfile:
        path: "{{ home }}/etc/sshd_config"
        regexp: "^#?{{ item.key }} "
        line: "{{ item.key }} {{ item.value }}"
      loop: "{{ options | dict2items }}"
    - name: Drop the comments
      ansible.builtin.replace: {path: "{{ home }}/etc/sshd_config", regexp: '^# .*\n'}
    - name: Write the rules
      ansible.builtin.copy:
        dest: "{{ home }}/etc/rules.d/{{ item.0 }}-{{ item.1 }}.rules"
        content: "-w /home/{{ item.0 }} -p {{ item.1 }} -k {{ ansible_facts.distribution | lower }}\n"
        group: "{{ item.0 }}"
        mode: "0640"
      loop: "{{ teams | product(['r', 'w', 'x', 'a']) | list }}"
    - name: Look at the sensitive files
      ansible.builtin.stat: {path: "/etc/{{ item }}"}
      loop: [passwd, shadow, group, gshadow, sudoers, crontab, hosts.equiv]
      register: sensitive
    - name: Record those that exist
      ansible.builtin.lineinfile: {path: "{{ home }}/log/modes", line: "{{ item.item }} {{ item.stat.mode }}", create: true, mode: "0600"}
      loop: "{{ sensitive.results }}"
      loop_control: {label: "{{ item.item }}"}
      when: item.stat.exists
    - name: Write each team's limits
      ansible.builtin.blockinfile:
        path: "{{ home }}/etc/limits.conf"
        marker: "# {mark} {{ item }}"
        block: "@{{ item }} hard core 0"
        create: true
        mode: "0644"
      loop: "{{ teams }}"
    - name: Keep the services running
      ansible.builtin.systemd_service: {name: "{{ item }}", state: started, enabled: true}
      loop: [cron, ssh]
