# The password comes from PGPASSWORD, and the model from RECKON_MODEL.
store: postgres://reckon@postgres:5432/reckon?sslmode=disable
telemetry:
  listen: ":9090"
