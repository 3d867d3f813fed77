package wire

// TeamOrder is what a call needs done about the run's children.
type TeamOrder struct{}
