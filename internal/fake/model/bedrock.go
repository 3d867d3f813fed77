package model

import (
	"encoding/binary"
	"hash/crc32"
	"net/http"
)

const awsEventStream = "application/vnd.amazon.eventstream"

var bedrockErrorTypes = map[int]string{
	http.StatusBadRequest:          "ValidationException",
	http.StatusUnauthorized:        "UnrecognizedClientException",
	http.StatusForbidden:           "AccessDeniedException",
	http.StatusNotFound:            "ResourceNotFoundException",
	http.StatusRequestTimeout:      "ModelTimeoutException",
	http.StatusTooManyRequests:     "ThrottlingException",
	http.StatusInternalServerError: "InternalServerException",
	http.StatusServiceUnavailable:  "ServiceUnavailableException",
}

type bedrockError struct {
	Message string `json:"message"`
}

type bedrockChunk struct {
	Bytes []byte `json:"bytes"`
}

// writeBedrockError writes AWS's form, which has the error's type in a header.
func writeBedrockError(w http.ResponseWriter, reply Reply) {
	name := errorName(bedrockErrorTypes, reply)
	if reply.Code == codeQuota {
		reply.Status = http.StatusBadRequest
		name = "ServiceQuotaExceededException"
	}
	w.Header().Set("X-Amzn-Errortype", name)
	writeJSON(w, reply.Status, bedrockError{Message: reply.errorText()})
}

// bedrockFrame wraps one of Anthropic's events in a message of an AWS event stream: the total
// length, the headers' length, a checksum of those, the headers, the payload, a checksum of it all.
func bedrockFrame(event []byte) []byte {
	const framingBytes = 16
	headers := appendAWSHeader(nil, ":event-type", "chunk")
	headers = appendAWSHeader(headers, ":content-type", "application/json")
	headers = appendAWSHeader(headers, ":message-type", "event")
	payload := encode(bedrockChunk{Bytes: event})

	frame := binary.BigEndian.AppendUint32(nil, uint32(framingBytes+len(headers)+len(payload)))
	frame = binary.BigEndian.AppendUint32(frame, uint32(len(headers)))
	frame = binary.BigEndian.AppendUint32(frame, crc32.ChecksumIEEE(frame))
	frame = append(frame, headers...)
	frame = append(frame, payload...)
	return binary.BigEndian.AppendUint32(frame, crc32.ChecksumIEEE(frame))
}

func appendAWSHeader(headers []byte, name, value string) []byte {
	const stringType = 7
	headers = append(headers, byte(len(name)))
	headers = append(headers, name...)
	headers = append(headers, stringType)
	headers = binary.BigEndian.AppendUint16(headers, uint16(len(value)))
	return append(headers, value...)
}
