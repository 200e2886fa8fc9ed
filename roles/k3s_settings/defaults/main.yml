---
# The defaults of all the k3s roles. docs/k3s.md describes each setting.
server_group: server
agent_group: agent
api_endpoint: "{{ k3s_settings_server_addresses[0] }}"
api_port: 6443
use_external_database: false
k3s_server_location: /var/lib/rancher/k3s
systemd_dir: /etc/systemd/system
extra_install_envs: {}
extra_manifests: []
manage_firewall: true
user_kubectl: true
kubeconfig: ~/.kube/config
cluster_context: k3s-ansible

k3s_server_serial: 1
k3s_agent_serial: 25%
k3s_wait_ready: true
k3s_server_wait_etcd_voters: true
k3s_gate_timeout: 300
k3s_datastore_moved: false

# Set by the other playbooks, and not by the inventory.
k3s_settings_only_look: false
k3s_settings_restoring: false
