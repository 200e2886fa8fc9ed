# ANSIBLE_STDOUT_CALLBACK=json ANSIBLE_JSON_INDENT=0 ansible-playbook -i a,b site.yml | sed "s|$PWD|/project|g" >recorded.json
- {hosts: nobody, tasks: [debug: ]}
- name: One
  hosts: all
  connection: local
  gather_facts: false
  serial: 1
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  tasks:
    - {name: Say, ansible.builtin.command: echo hi, notify: Answer}
    - {debug: {msg: "{{ item }}"}, loop: [1, 2], when: item == 1}
    - {debug: , when: false}
    - {fail: , ignore_errors: true}
    - {debug: msg=secret, no_log: true}
    - meta: noop
    - set_stats: {data: {all: 1}}
    - set_stats: {data: {own: 1}, per_host: true}
    - {fail: , when: inventory_hostname == 'b'}
  handlers:
    - {name: Answer, ping: }
