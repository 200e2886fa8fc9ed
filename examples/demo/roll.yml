# Rolls a release over five make-believe web servers in batches of 1, 2 and 2. A server needs a
# second to come up, and the gate holds the next batch until it has. Everything stays under out/.
#
#   -e release=2                 rolls again
#   -e release=3 -e broken=web2  shows a gate stopping the roll
#   --check --diff               shows what would change
- name: Roll the web servers
  hosts: web
  serial: [1, 2]
  gather_facts: false
  vars:
    release: 1
    home: "{{ playbook_dir }}/out/{{ inventory_hostname }}"

  tasks:
    - name: Create the server's folder
      file:
        path: "{{ home }}"
        state: directory

    - name: Deploy the release
      copy:
        dest: "{{ home }}/release"
        content: "{{ release }}\n"
      notify: Restart the server

  handlers:
    - name: Restart the server
      shell: |
        cd {{ home | quote }} || exit
        rm -f serving
        {% if inventory_hostname != broken | default('') %}
        (sleep 1; cp release serving) >/dev/null 2>&1 &
        {% endif %}

  gates:
    - name: The server serves the release
      command:
        chdir: "{{ home }}"
        cmd: cmp release serving
      deadline: 5
