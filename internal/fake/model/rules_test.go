package model_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/reckon/reckon/internal/fake/model"
)

const chatPath = "/v1/chat/completions"

func offering(schema string) string {
	return `{"model":"m","stream":true,"tools":[{"function":{"name":"a","parameters":` + schema + `}}],"messages":[` + prompt + `]}`
}

func TestSchemaThatSomeProviderRefusesIsRejected(t *testing.T) {
	for schema, reason := range map[string]string{
		`{"type":"object"}`: "# is an object without properties",
		`{"type":"string"}`: "root must have the type",
		`{"oneOf":[{}]}`:    "at the root",
		`{"properties":{"a":{"type":["null","string"]}}}`:                  "#/a has the type",
		`{"properties":{"a":{"anyOf":[{"type":"array"}]}}}`:                "array without items",
		`{"$defs":{"a":{"type":"array","items":{"type":"object"}}}}`:       "without properties",
		`{"properties":{},"additionalProperties":{"type":["null","int"]}}`: "not a single name",
	} {
		wantRejection(t, chatPath, offering(schema), reason)
	}
}

func TestSchemaRulesLeaveNamesAndValuesAlone(t *testing.T) {
	s := &model.Server{Respond: model.Script(model.Say("ok"))}
	post(s, offering(`{"type":"object","additionalProperties":false,"properties":{
		"type":{"anyOf":[{"type":"string"},{"type":"null"}]},
		"items":{"type":"array","items":true,"default":[{"type":"object"}]}}}`))
	equal(t, s.Rejections(), nil)
}

func TestMalformedRequestIsRejected(t *testing.T) {
	const tool = `{"function":{"name":"a","parameters":{}}}`
	image := func(url string) string { return `{"type":"image_url","image_url":{"url":"` + url + `"}}` }
	for reason, body := range map[string]string{
		"at least one message":  conversation(),
		"unknown role":          conversation(prompt, `{"role":"system","content":"a"}`),
		"defined twice":         `{"model":"m","stream":true,"tools":[` + tool + `,` + tool + `]}`,
		"are not an object":     offering("null"),
		"that role may not":     conversation(prompt, blocks("assistant", image("data:image/png;base64,AAAA"))),
		"neither an https: URL": conversation(blocks("user", image("a.png"))),
		"has a document that":   conversation(blocks("user", `{"type":"file","file":{"filename":"a","file_data":"data:text/plain;base64,AAAA"}}`)),
	} {
		wantRejection(t, chatPath, body, reason)
	}
}

func TestLinkedImageIsAccepted(t *testing.T) {
	s := &model.Server{Respond: model.Script(model.Say("ok"))}
	const link = "https://example.com/a.png"
	post(s, conversation(blocks("user", `{"type":"image_url","image_url":{"url":"`+link+`"}}`)))
	postTo(s, messagesPath, claudeBody("", blocks("user", `{"type":"image","source":{"type":"url","url":"`+link+`"}}`)))
	postTo(s, "/models/m:streamGenerateContent?alt=sse", `{"contents":[{"role":"user","parts":[{"fileData":{"fileUri":"`+link+`"}}]}]}`)

	equal(t, s.Rejections(), nil)
	equal(t, len(s.Requests()), 3)
	for _, request := range s.Requests() {
		equal(t, request.Messages[0].Images, []string{link})
	}
}

func TestNULIsRejectedButItsSpellingIsNot(t *testing.T) {
	s := &model.Server{Respond: model.Script(model.Say("ok"))}
	for text, want := range map[string]int{
		`a\u0000`:        http.StatusBadRequest,
		`a\\u0000`:       http.StatusOK,
		`a\\\u0000`:      http.StatusBadRequest,
		`a\\u0000\u0000`: http.StatusBadRequest,
	} {
		equal(t, post(s, conversation(`{"role":"user","content":"`+text+`"}`)).Code, want)
	}
}

func TestMistralHasRulesOfItsOwn(t *testing.T) {
	mistral := func(id string, messages ...string) string {
		return strings.NewReplacer(`"m"`, `"Mistral-Large"`, `"1"`, `"`+id+`"`).Replace(conversation(messages...))
	}
	add := call("add", "{}")
	wantRejection(t, chatPath, mistral("call_0001", prompt, add, result), "not 9 letters or digits")
	wantRejection(t, chatPath, mistral("abcdefgh1", prompt, add, result, prompt), "role 'user' after role 'tool'")

	s := &model.Server{Respond: model.Script(model.Use("add", nil), model.Say("three"))}
	holds(t, post(s, mistral("", prompt)).Body.String(), `"id":"c00000001"`)
	holds(t, post(s, mistral("c00000001", prompt, add, result)).Body.String(), "three")
}
