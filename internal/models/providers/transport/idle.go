package transport

// CloseIdle closes the process's connections to models that no request is using.
func CloseIdle() { pool.CloseIdleConnections() }
