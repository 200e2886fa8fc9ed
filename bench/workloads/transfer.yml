---
- name: Copy one large file
  hosts: bench
  gather_facts: false
  tasks:
    - name: Copy the file
      ansible.builtin.copy: {src: "{{ payload }}", dest: /srv/bench/large, mode: "0644"}
    - name: Record the agent's peak of memory
      ansible.builtin.shell: grep VmHWM /proc/$PPID/status > /home/deploy/peak
