package sim

import "net/http"

// Prompt is what the model sees, whatever the dialect. Deferred tools that nothing has loaded, the attribution
// block, cleared system messages and dropped reasoning are not in it.
type Prompt struct {
	Dialect Dialect
	Model   string
	Header  http.Header
	// System is the system prompt: the system field or instructions and the opening system or developer
	// messages, with a blank line between blocks. Later ones are in Messages.
	System string
	// Tools are the tools that the model can call now.
	Tools    []Tool
	Messages []Message
	// ToolChoice is "auto", "none", "required" or the name of the tool that is forced.
	ToolChoice string
}

// Text returns everything that the model can read, in order: tools, system prompt, messages.
func (p *Prompt) Text() string { return "" }

// Tool returns the callable tool of that name.
func (p *Prompt) Tool(name string) (Tool, bool) { return Tool{}, false }

// Parts returns the parts of one kind from all messages, in order.
func (p *Prompt) Parts(kind Kind) []Part { return nil }

// Result returns the newest result of the call with that id.
func (p *Prompt) Result(callID string) (Part, bool) { return Part{}, false }

// Extends reports whether the earlier prompt is a prefix of this one as the provider's cache sees it, markers
// aside. If not, where names the first difference and quotes both sides.
func (p *Prompt) Extends(earlier *Prompt) (ok bool, where string) { return false, "" }

// Reach returns the call that a model behind thermos would make next in order to call the named tool: the call
// itself if the tool is callable; else tool_call, if a tool_search result has shown its definition; else
// tool_search for "select:NAME". arrived is false for the search. Where there is no tool_search either, the direct
// call is returned, which the server records as a model fault.
func (p *Prompt) Reach(name, args string) (step Part, arrived bool) { return Part{}, false }

// Read selects part of a cut result. Offset and Limit are in bytes; zero values are left out of the call.
type Read struct {
	Pattern       string
	Offset, Limit int
}

// IsCut reports whether the part is a result that thermos has cut.
func (p Part) IsCut() bool { return false }

// ReadBack returns the tool_result_read call for the result of the given call. ok is false if that result is not
// cut or the reader cannot be called.
func (p *Prompt) ReadBack(callID string, r Read) (step Part, ok bool) { return Part{}, false }

// Recall returns the next step of a model that needs a text which the given call's result held: a read-back that
// searches for it. ok is false if there is nothing to do, because the text is in the result, the result is not
// cut, or that search has been made already.
func (p *Prompt) Recall(callID, text string) (step Part, ok bool) { return Part{}, false }
