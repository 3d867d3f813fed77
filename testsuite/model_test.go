package testsuite

import (
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reckon/reckon/internal/fake/model"
)

// fill gives each exported field, at any depth, a value that is not zero.
func fill(v reflect.Value, name string) {
	switch v.Kind() {
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				fill(value, field.Name)
			}
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), name)
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
	case reflect.Chan:
		v.Set(reflect.ValueOf(never))
	case reflect.String:
		v.SetString(name)
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(len(name)).Convert(v.Type()))
	}
}

var never = make(chan struct{})

func filled[T any]() (value T) {
	fill(reflect.ValueOf(&value).Elem(), "")
	return value
}

func TestNoFieldIsLostBetweenATestAndTheServer(t *testing.T) {
	reply := filled[Reply]()
	reply.pastScript = true
	if diff := cmp.Diff(filled[model.Reply](), reply.forServer()); diff != "" {
		t.Errorf("the reply:\n%s", diff)
	}
	if diff := cmp.Diff(filled[ModelRequest](), requestFrom(filled[model.Request]())); diff != "" {
		t.Errorf("the request:\n%s", diff)
	}
}

// go doc shows nothing of a type that is only an alias of an internal one.
func TestRepliesAndRequestsAreMadeOfPublicTypes(t *testing.T) {
	var visit func(reflect.Type)
	visit = func(part reflect.Type) {
		if strings.Contains(part.PkgPath(), "/internal/") {
			t.Errorf("%v is internal", part)
		}
		switch part.Kind() {
		case reflect.Struct:
			for field := range part.Fields() {
				visit(field.Type)
			}
		case reflect.Slice, reflect.Pointer, reflect.Map, reflect.Chan:
			visit(part.Elem())
		}
	}
	visit(reflect.TypeFor[Reply]())
	visit(reflect.TypeFor[ModelRequest]())
}

func TestRepliesThatShareABeginningDoNotShareTheirCalls(t *testing.T) {
	beginning := Use("a", nil).And("b", nil).And("c", nil)
	first := beginning.And("first", nil)
	beginning.And("second", nil)
	if got := first.Calls[3].Name; got != "first" {
		t.Errorf("the first reply ends with the call %s", got)
	}
}

// ask sends one user's message, and returns the status of the answer.
func ask(t *testing.T, m *Model) int {
	t.Helper()
	const body = `{"model": "m", "stream": true, "messages": [{"role": "user", "content": "hello"}]}`
	response, err := http.Post(m.URL+"/chat/completions", "application/json", strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		t.Fatal(err)
	}
	return response.StatusCode
}

// watchedTest counts the failures that would have been the test's.
type watchedTest struct {
	testing.TB
	failures int
}

func (w *watchedTest) Errorf(string, ...any) { w.failures++ }

func TestOnlyAnUnexpectedRejectionFailsTheTest(t *testing.T) {
	for _, c := range []struct {
		name     string
		respond  func(ModelRequest) Reply
		options  []ModelOption
		failures int
	}{
		{name: "past the script", respond: Script(), failures: 1},
		{name: "over the window", respond: Script(Say("hi")), options: []ModelOption{WithWindow(1)}, failures: 1},
		{name: "expected", respond: Script(), options: []ModelOption{ExpectRejections()}},
		{name: "a scripted error", respond: Script(Reply{Status: http.StatusBadRequest})},
	} {
		watched := new(watchedTest)
		t.Run(c.name, func(t *testing.T) {
			watched.TB = t
			m := NewModel(watched, c.respond, c.options...)
			if status := ask(t, m); status != http.StatusBadRequest {
				t.Errorf("the status is %d", status)
			}
			if requests := m.Requests(); len(requests) != 1 || requests[0].Prompt() != "hello" {
				t.Errorf("the model recorded %+v", requests)
			}
		})
		if watched.failures != c.failures {
			t.Errorf("%s: the test failed %d times, want %d", c.name, watched.failures, c.failures)
		}
	}
}
