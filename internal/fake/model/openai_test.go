package model_test

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/reckon/reckon/internal/fake/model"
)

func TestResponsesHoldsAConversation(t *testing.T) {
	s := &model.Server{Respond: model.Script(lookTwice, model.Say("done"))}
	request := func(input string) string {
		return `{"model":"gpt","stream":true,"instructions":"Be brief.","max_output_tokens":100,
			"reasoning":{"summary":"auto"},"tools":[{"name":"look","parameters":{}}],"input":[` + prompt + input + `]}`
	}
	events := post(s, request("")).Body.String()
	holds(t, events, "event: response.reasoning_summary_text.delta")
	holds(t, events, `"summary":[{"type":"summary_text","text":"Let me see."}]`)

	var input string
	for _, match := range regexp.MustCompile(`output_item.done",.*"item":(.*)}\n`).FindAllStringSubmatch(events, -1) {
		input += "," + match[1]
	}
	input += `,{"type":"function_call_output","call_id":"a","output":[
			{"type":"input_text","text":"one"},
			{"type":"input_image","image_url":"data:image/png;base64,AAAA"},
			{"type":"input_file","filename":"a.pdf","file_data":"data:application/pdf;base64,AAAA"}]},
		{"type":"function_call_output","call_id":"b","output":"two"},
		{"role":"user","content":"go on"}`
	holds(t, post(s, request(input)).Body.String(), "response.completed")
	wantConversation(t, s.Requests()[1], "responses", "gpt")

	wantRejection(t, "/responses", strings.Replace(request(input), "gpt", "other", 1), "another model's")
	wantRejection(t, "/responses", request(strings.Replace(input, `"summary":`, `"other":`, 1)), "needs a summary")
}

func TestWhatResponsesRefusesIsRejected(t *testing.T) {
	after := func(item string) string {
		return `{"model":"m","stream":true,"input":[` + prompt + `,` + item + `]}`
	}
	for reason, body := range map[string]string{
		"only streams":                `{"model":"m","input":[` + prompt + `]}`,
		`"item_reference" is unknown`: after(`{"type":"item_reference"}`),
		"no encrypted_content":        after(`{"type":"reasoning","summary":[]}`),
		"without properties":          `{"tools":[{"name":"a","parameters":{"type":"object"}}]}`,
		"could not be verified":       after(`{"type":"reasoning","summary":[],"encrypted_content":"AAAA"}`),
		"belongs in file_data":        after(blocks("user", `{"type":"input_file","file_url":"data:application/pdf;base64,AAAA"}`)),
	} {
		wantRejection(t, "/responses", body, reason)
	}
}

func TestResponsesSummarisesOnlyWhenAsked(t *testing.T) {
	s := &model.Server{Respond: model.Script(lookTwice)}
	events := post(s, `{"model":"m","stream":true,"input":[`+prompt+`]}`).Body.String()
	equal(t, strings.Contains(events, "summary_text"), false)
}

func TestOpenAIReportsFilteringAndCost(t *testing.T) {
	s := &model.Server{Respond: model.Script(model.Reply{Filtered: true, CostUSD: 0.25})}
	for _, body := range []string{conversation(prompt), `{"model":"m","stream":true,"input":[` + prompt + `]}`} {
		events := post(s, body).Body.String()
		holds(t, events, `reason":"content_filter"`)
		holds(t, events, `"cost":0.25`)
	}
}

func TestOpenAIEndings(t *testing.T) {
	for body, atLimit := range map[string]string{
		conversation(prompt): `"finish_reason":"length"`,
		`{"model":"m","stream":true,"input":[` + prompt + `]}`: `"reason":"max_output_tokens"`,
	} {
		s := &model.Server{Respond: model.Script(model.Reply{Text: "a", Length: true})}
		holds(t, post(s, body).Body.String(), atLimit)

		s = &model.Server{Respond: model.Script(model.Reply{Text: "a", Length: true, Cut: true})}
		equal(t, strings.Contains(post(s, body).Body.String(), atLimit), false)
	}
}

func TestChatCarriesAUsersDocument(t *testing.T) {
	s := &model.Server{Respond: model.Script(model.Say("ok"))}
	file := `{"type":"file","file":{"filename":"a.pdf","file_data":"data:application/pdf;base64,AAAA"}}`
	equal(t, post(s, conversation(blocks("user", file))).Code, http.StatusOK)
	equal(t, s.Requests()[0].Messages[0].Documents, []string{"data:application/pdf;base64,AAAA"})

	inResult := `{"role":"tool","tool_call_id":"1","content":[` + file + `]}`
	wantRejection(t, chatPath, conversation(prompt, call("add", "{}"), inResult), "that role may not")
	wantRejection(t, chatPath, conversation(blocks("user", strings.Replace(file, "a.pdf", "", 1))), "needs a filename")
}

func TestListOfModelsStatesTheWindow(t *testing.T) {
	w := httptest.NewRecorder()
	s := &model.Server{Window: 9000}
	s.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/v1/models", nil))
	holds(t, w.Body.String(), `"data":[{"id":"scripted","object":"model","max_model_len":9000}]`)
}
