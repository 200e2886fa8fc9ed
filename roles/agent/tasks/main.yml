---
- name: Fetch k3s and check it
  quorate.k3s.download:
    assignment: "{{ k3s_settings_assignment }}"

- name: Configure the agent, and restart it if that changes what it runs on
  quorate.k3s.service:
    assignment: "{{ k3s_settings_assignment }}"

- name: Wait for the agent to come up
  quorate.k3s.started:
