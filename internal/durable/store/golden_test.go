package store

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/proof"
	"github.com/reckon/reckon/internal/fake/expect"
)

var update = flag.Bool("update", false, "add new fields to the golden records")

// fill sets everything that can be reached from a value, so that its JSON has every field.
func fill(v reflect.Value) {
	switch target := v.Addr().Interface().(type) {
	case *time.Time:
		*target = time.Unix(1, 0).UTC()
	case *json.RawMessage:
		*target = json.RawMessage(`"raw"`)
	case *agent.Arguments:
		*target = `"raw"`
	case *proof.Nothing:
		*target = proof.NothingHappened(proof.ReadsOnly)
	default:
		fillByKind(v)
	}
}

func fillByKind(v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Field(i).CanSet() {
				fill(v.Field(i))
			}
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case reflect.Array:
		fill(v.Index(0))
	case reflect.Map:
		key := reflect.New(v.Type().Key()).Elem()
		element := reflect.New(v.Type().Elem()).Elem()
		fill(key)
		fill(element)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, element)
	case reflect.String:
		v.SetString("text")
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
}

// The records hold types of other packages, so a change far from here can change what is stored. A
// field may be added, with -update. One that is renamed, retyped or removed needs a migration.
func TestStoredRecordsKeepTheirJSON(t *testing.T) {
	t.Parallel()
	for name, record := range map[string]any{
		"run": new(Run), "session": new(Session), "step": new(Step), "call": new(Call), "effect": new(Effect), "question": new(Question),
		"child": new(Child), "sandbox": new(Sandbox), "job": new(Job), "host": new(Host), "entry": new(storedEntry),
	} {
		golden := filepath.Join("testdata", name+".json")
		if stored, err := os.ReadFile(golden); err == nil {
			decoder := json.NewDecoder(bytes.NewReader(stored))
			decoder.DisallowUnknownFields()
			if err := decoder.Decode(record); err != nil {
				t.Errorf("a stored %s no longer opens whole: %v", name, err)
				continue
			}
		}
		fill(reflect.ValueOf(record).Elem())
		encoded, err := json.MarshalIndent(json.RawMessage(encode(new(Tx), record)), "", " ")
		expect.NoError(t, err)
		if *update {
			expect.NoError(t, os.WriteFile(golden, append(encoded, '\n'), 0o644))
		}
		stored, err := os.ReadFile(golden)
		expect.NoError(t, err)
		wantEqual(t, golden, string(encoded)+"\n", string(stored))
	}
}

func TestZeroFieldsAreNotStoredUnlessAPointerSetsThem(t *testing.T) {
	t.Parallel()
	record := Run{Key: "run", UnchangedAt: new(0), InFlight: new(agent.Usage), Usage: agent.Usage{ToolCalls: 1}}
	tx := new(Tx)
	stored := encode(tx, record)
	wantEqual(t, "the JSON", stored, `{"key":"run","usage":{"tool_calls":1},"in_flight":{},"unchanged_at":0}`)
	wantEqual(t, "the record", decode[Run](tx, []byte(stored)), record)
}
