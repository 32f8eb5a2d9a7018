package reply

import (
	"bytes"
	"fmt"
	"net/http"

	"github.com/thermos-proxy/thermos/internal/conv"
)

// statusOverloaded is Anthropic's own status.
const statusOverloaded = 529

// Ping appends a keep-alive that every SDK of the dialect ignores. It appends
// nothing unless the client is between two events of a stream.
func (s *Splicer) Ping(dst []byte) []byte {
	switch {
	case !s.opts.Stream || s.midEvent || s.closed:
		return dst
	case s.opts.Dialect == conv.Messages:
		return append(dst, "event: ping\ndata: {\"type\": \"ping\"}\n\n"...)
	}
	return append(dst, ": keep-alive\n\n"...)
}

// Fail ends a begun stream with the dialect's error event: the error in
// upstreamBody if it holds one, or else a retryable one with message. It appends
// nothing to a stream that has had its last event. For a reply that is not
// streamed it appends the error as a whole body.
func (s *Splicer) Fail(dst []byte, status int, upstreamBody []byte, message string) []byte {
	if s.closed {
		return dst
	}
	s.dropUndecided()
	dst = s.drain(s.endEvent(dst))
	s.closed, s.summary.Failed, s.summary.EndsInCall = true, true, false

	body := upstreamError(upstreamBody)
	if body == nil {
		if status < http.StatusInternalServerError && status != http.StatusTooManyRequests {
			status = http.StatusBadGateway
		}
		body = ErrorBody(s.opts.Dialect, status, message)
	}
	switch {
	case !s.opts.Stream:
		return append(dst, body...)
	case s.opts.Dialect == conv.Chat:
		return fmt.Appendf(dst, "data: %s\n\n", body)
	case s.opts.Dialect == conv.Responses:
		// The event's own members are documented, but SDKs raise only on the nested error.
		problem := body.get("error")
		for _, name := range []string{"code", "message", "param"} {
			member := problem.get(name)
			if !member.isString() {
				member = value("null")
			}
			body = body.set(name, member)
		}
		body = body.set("sequence_number", number(s.nextSequence))
	}
	return fmt.Appendf(dst, "event: error\ndata: %s\n\n", body.set("type", value(`"error"`)))
}

// upstreamError returns an error reply on one line, with its error in an object, or nil if body is none.
func upstreamError(body value) value {
	if !body.valid() {
		return nil
	}
	body = bytes.TrimSpace(oneLine(body))
	// Gemini wraps its error in an array.
	for element := range body.elements {
		body = element
		break
	}
	switch problem := body.get("error"); {
	case problem.isObject():
		return body
	case problem.isString():
		return body.set("error", value("{}").set("message", problem))
	case body.get("message").isString():
		return value("{}").set("error", body)
	}
	return nil
}

// ErrorBody returns a whole error reply in the dialect's shape. For the zero
// dialect it has a shape that both vendors' SDKs read.
func ErrorBody(d conv.Dialect, status int, message string) []byte {
	if d != conv.Chat && d != conv.Responses {
		return fmt.Appendf(nil, `{"type":"error","error":{"type":%q,"message":%s}}`, anthropicErrorType(status), quote(message))
	}
	errorType, code := "invalid_request_error", "null"
	switch {
	case status == http.StatusTooManyRequests:
		errorType, code = "rate_limit_error", `"rate_limit_exceeded"`
	case status >= http.StatusInternalServerError:
		errorType, code = "server_error", `"server_error"`
	}
	return fmt.Appendf(nil, `{"error":{"message":%s,"type":%q,"param":null,"code":%s}}`, quote(message), errorType, code)
}

func anthropicErrorType(status int) string {
	switch status {
	case http.StatusUnauthorized:
		return "authentication_error"
	case http.StatusPaymentRequired:
		return "billing_error"
	case http.StatusForbidden:
		return "permission_error"
	case http.StatusNotFound:
		return "not_found_error"
	case http.StatusConflict:
		return "conflict_error"
	case http.StatusRequestEntityTooLarge:
		return "request_too_large"
	case http.StatusTooManyRequests:
		return "rate_limit_error"
	case http.StatusGatewayTimeout:
		return "timeout_error"
	case http.StatusServiceUnavailable, statusOverloaded:
		return "overloaded_error"
	}
	if status >= http.StatusInternalServerError {
		return "api_error"
	}
	return "invalid_request_error"
}

// BindingRefused reports whether a reply refuses signed reasoning because what precedes it has changed.
func BindingRefused(status int, body []byte) bool {
	return status == http.StatusBadRequest && bytes.Contains(body, []byte("The block is bound to a different conversation"))
}
