# These are flagged for their internal caches and pools. Their results depend only on their
# arguments: encoding/json sorts map keys, and workflows print only into strings.
decls:
  encoding/json.Marshal: false
  encoding/json.MarshalIndent: false
  encoding/json.Unmarshal: false
  (*encoding/json.Decoder).Decode: false
  (*encoding/json.Decoder).Token: false
  fmt.Fprintf: false
