---
- name: Run fifty tasks whose modules exist only in Python
  hosts: bench
  become: true
  gather_facts: false
  tasks:
    - name: Create the files to work on
      ansible.builtin.shell: >-
        mkdir -p /srv/bench && cd /srv/bench && touch limits.conf &&
        printf 'name,size\nspare,3\n' > sizes.csv && echo 'iface eth0 inet dhcp' > interfaces
      changed_when: true
    - name: Round
      ansible.builtin.include_tasks: python-round.yml
      loop: "{{ range(10) | list }}"
