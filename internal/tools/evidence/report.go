package evidence

import "encoding/json"

const (
	maxCitations    = 12
	maxLines        = 80
	maxExcerptBytes = 24_000
	maxSummary      = 16_000
	maxClaim        = 1_000
)

// Schema is the JSON Schema of the report that a model submits. It leaves the limits to [Verify],
// which holds only a completed report to them.
var Schema = json.RawMessage(`{
	"type": "object",
	"additionalProperties": false,
	"required": ["status", "summary"],
	"properties": {
		"status": {"type": "string", "enum": ["completed", "blocked", "needs_decision"]},
		"summary": {"type": "string", "description": "what you found, or what stands in the way"},
		"citations": {
			"type": "array",
			"description": "a completed report needs 1 to 12, each of at most 80 lines, and 24,000 bytes in all",
			"items": {
				"type": "object",
				"additionalProperties": false,
				"required": ["path", "start_line", "end_line", "claim"],
				"properties": {
					"path": {"type": "string"},
					"start_line": {"type": "integer", "description": "counting from 1"},
					"end_line": {"type": "integer", "description": "inclusive"},
					"claim": {"type": "string", "description": "what these lines show"}
				}
			}
		}
	}
}`)

type status string

const (
	completed     status = "completed"
	blocked       status = "blocked"
	needsDecision status = "needs_decision"
)

type report struct {
	Status    status     `json:"status"`
	Summary   string     `json:"summary"`
	Citations []citation `json:"citations"`
	// Drift names the cited files that changed during the work.
	Drift []string `json:"drift,omitempty"`
	// Dropped says why citations of an unfinished report were left out.
	Dropped []string `json:"dropped,omitempty"`
}

type citation struct {
	Path      string `json:"path"`
	StartLine int    `json:"start_line"`
	EndLine   int    `json:"end_line"`
	Claim     string `json:"claim"`

	// The rest comes from the file, never from the model.
	Excerpt       string `json:"excerpt"`
	ExcerptSHA256 string `json:"excerpt_sha256"`
	FileSHA256    string `json:"file_sha256"`
}
