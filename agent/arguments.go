package agent

// Arguments is the JSON text of a call's arguments, such as `{"cents": 500}`. It is written as that
// JSON, and not as a string. Empty stands for null.
type Arguments string

// MarshalJSON implements [encoding/json.Marshaler].
func (a Arguments) MarshalJSON() ([]byte, error) {
	if a == "" {
		return []byte("null"), nil
	}
	return []byte(a), nil
}

// UnmarshalJSON implements [encoding/json.Unmarshaler].
func (a *Arguments) UnmarshalJSON(data []byte) error {
	*a = Arguments(data)
	if *a == "null" {
		*a = ""
	}
	return nil
}
