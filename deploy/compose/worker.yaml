# The password comes from PGPASSWORD, and the model from RECKON_MODEL.
store: postgres://reckon@postgres:5432/reckon?sslmode=disable
telemetry:
  listen: ":9090"
# The Web UI's port, through which a command with the network on could approve its own calls.
closed_ports: [8080]
