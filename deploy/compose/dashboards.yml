apiVersion: 1
providers:
  - name: thermos
    type: file
    options: {path: /etc/grafana/dashboards}
