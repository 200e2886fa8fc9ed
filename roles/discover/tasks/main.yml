---
- name: Ask the node what it is
  quorate.k3s.survey:
    lock: "{{ not k3s_settings_only_look }}"
  when: k3s_settings_is_node
  register: k3s_answer

- name: Decide who founds, joins and rolls, and in which order
  quorate.k3s.decide:
    surveys: >-
      {{ ansible_play_batch | map('extract', hostvars, 'k3s_answer')
         | selectattr('survey', 'defined') | map(attribute='survey') }}
    groups: "{{ not k3s_settings_only_look }}"
  run_once: true
  register: k3s_decision
  changed_when: false
