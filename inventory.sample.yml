---
# Copy this to inventory.yml and put in your own hosts. Quorate's docs/k3s.md describes every setting.
k3s_cluster:
  children:
    # One server runs on SQLite. Three or five run embedded etcd, and are rolled without an outage.
    server:
      hosts:
        server1:
          ansible_host: 192.0.2.11
          # The name of its Node. By default it is the host's own name, in lower case.
          k3s_node_name: control-1
        server2:
          ansible_host: 192.0.2.12
          k3s_node_name: control-2
        server3:
          ansible_host: 192.0.2.13
          k3s_node_name: control-3
    agent:
      hosts:
        agent1:
          ansible_host: 192.0.2.21
        agent2:
          ansible_host: 192.0.2.22

  vars:
    ansible_user: debian
    k3s_version: v1.33.4+k3s1

    # A token is generated if you give none. To choose it, use `quorate vault encrypt_string`.
    # token: !vault ...

    # Where agents and kubectl reach the API. By default it is the first server.
    # api_endpoint: k3s.example.com

    # extra_server_args: --disable traefik
    # server_config_yaml: |
    #   secrets-encryption: true

    # How the cluster is rolled. These are the defaults.
    # k3s_server_serial: 1
    # k3s_agent_serial: 25%
    # k3s_gate_timeout: 300
