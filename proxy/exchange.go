package proxy

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/thermos-proxy/thermos/deferload"
	"github.com/thermos-proxy/thermos/internal/conv"
	"github.com/thermos-proxy/thermos/internal/wire"
	"github.com/thermos-proxy/thermos/metrics"
	"github.com/thermos-proxy/thermos/proxy/front"
	"github.com/thermos-proxy/thermos/proxy/upstream"
)

// exchange is one client request, from its arrival until it is accounted for.
type exchange struct {
	*Proxy
	ctx    context.Context
	method string
	route  upstream.Route
	header http.Header
	// began is by the machine's clock, which durations are measured with.
	began   time.Time
	account metrics.Exchange

	// request is nil if the body could not be read.
	request *wire.Request
	// turn is nil if the request goes as the client sent it and nothing is recorded.
	turn *turn
	// would is the turn that rewriting would have made, in observe mode.
	would   *turn
	changes wire.Changes
	warming warming
}

// statusClientLeft is what is counted when nobody is left to answer.
const statusClientLeft = 499

func (p *Proxy) newExchange(ctx context.Context, r *front.Request, route upstream.Route) *exchange {
	x := &exchange{Proxy: p, ctx: ctx, method: r.Method, route: route, header: r.Header, began: time.Now()}
	x.account = metrics.Exchange{Start: p.options.Now(), Dialect: route.Dialect, Header: r.Header, Model: route.Deployment}
	x.account.Endpoint = [...]metrics.Endpoint{
		upstream.Other: metrics.Other, upstream.Generate: metrics.Generation, upstream.CountTokens: metrics.TokenCount, upstream.Compact: metrics.Compaction,
	}[route.Endpoint]
	if route.Upstream != nil {
		x.account.Upstream, x.account.Profile = route.Upstream.Name, route.Upstream.Profile
	}
	return x
}

// errNeedsLedger is answered with a status that clients retry.
var errNeedsLedger = errors.New("the ledger is unreachable, and this conversation's reasoning is bound to what it holds; try again")

// prepare decides what to send. It fails only if nothing valid can be.
func (x *exchange) prepare(request *wire.Request) (err error) {
	x.request, x.account.Client = request, &request.View
	x.account.Model = cmp.Or(x.route.Deployment, request.Model)
	a := arrival{
		view: &request.View, now: x.account.Start, dry: x.route.Endpoint != upstream.Generate,
		abilities:       x.options.Models.Abilities(x.route.Upstream.Profile, x.account.Model, x.route.Dialect),
		credential:      x.live.ledger.Credential(upstream.Credential(x.header, x.route.URL.RequestURI())),
		freeToolChanges: wire.ChangesToolsFreely(x.route.Dialect, x.header),
	}
	x.account.Abilities, x.account.Credential = a.abilities, a.credential

	if x.turn, err = x.plan(x.live, a); err != nil {
		x.ledgerFault(err)
		if x.turn == nil && !errors.As(err, &unneededError{}) && a.abilities.BindsReasoning && conv.Holds(request.History, (*conv.Block).Signed) {
			return errNeedsLedger
		}
	}
	if x.turn != nil {
		x.changes = x.turn.changes(request)
		x.note(x.turn)
	}
	if x.shadow != nil && !a.dry {
		x.observe(a)
	}
	return nil
}

// plan returns the turn that a planner makes of the request, or nil if it goes unchanged and unrecorded.
func (x *exchange) plan(p *planner, a arrival) (*turn, error) {
	t, err := p.recall(x.ctx, a)
	switch {
	case err != nil:
		return nil, err
	case !t.known() && (a.dry || a.view.HeldHistory || x.shadow != nil && p != x.shadow):
		return nil, nil
	case a.dry:
		return t.replayOnly(x.ctx, x.route.Endpoint == upstream.Compact)
	}
	switch err = t.settle(x.ctx); {
	case err == nil || errors.As(err, &unrecordedError{}):
		return t, err
	case !t.everEdited(x.ctx):
		return nil, unneededError{err}
	}
	return nil, err
}

// unneededError is a failure of a ledger that is known to hold no edit to this conversation.
type unneededError struct{ error }

// observe works out what rewriting would have sent.
func (x *exchange) observe(a arrival) {
	x.account.Would = &x.request.Prompt
	if x.turn != nil {
		if x.changes.Prompt != nil {
			x.account.Would = x.changes.Prompt
		}
		return
	}
	// A fault in the shadow costs only an estimate.
	if x.would, _ = x.plan(x.shadow, a); x.would != nil {
		x.account.Would = x.would.prompt(false)
		x.identify(x.would)
	}
}

func (x *exchange) identify(t *turn) {
	if newest := t.thread.Newest(); newest != nil {
		x.account.Conversation, x.account.Turn, x.account.Parent = newest.Conversation, newest.Request, newest.Follows
	}
}

// note accounts for what a turn decided.
func (x *exchange) note(t *turn) {
	x.identify(t)
	x.account.Epoch, x.account.Deferred, x.account.DropBlock = t.epoch, deferload.Deferred(t.situation), x.changes.DropBlock
	for _, e := range t.decision.Edits {
		if e.Kind == conv.Cut {
			x.account.Cuts++
		}
	}
}

func (x *exchange) ledgerFault(err error) {
	if x.ctx.Err() == nil && !x.account.LedgerFault {
		x.account.LedgerFault = true
		x.options.Log.Error("the ledger failed", "error", err)
	}
}

// forward sends the request: the client's own bytes, as they came, unless something has changed.
func (x *exchange) forward(original []byte) (*http.Response, error) {
	if x.turn != nil && x.request.Differs(x.changes) {
		return x.send(x.render())
	}
	x.account.Rounds = append(x.account.Rounds, metrics.Round{})
	return x.send([][]byte{original}, x.header)
}

// render returns the body and the header of a further round, with the present changes.
func (x *exchange) render() ([][]byte, http.Header) {
	x.account.Rounds = append(x.account.Rounds, metrics.Round{Sent: x.changes.Prompt})
	rendered := x.request.Render(x.changes)
	header := rendered.Header(x.header)
	// These describe bytes that are no longer the ones sent. A further request is also no repeat of the first.
	stale := []string{"Content-Encoding", "Content-Md5", "Content-Digest", "Idempotency-Key", "X-Idempotency-Key"}
	if len(x.account.Rounds) == 1 && !x.changes.DropBlock {
		stale = stale[:3]
	}
	if slices.ContainsFunc(stale, func(name string) bool { return header[name] != nil }) {
		header = header.Clone()
		for _, name := range stale {
			delete(header, name)
		}
	}
	return rendered.Segments, header
}

func (x *exchange) send(body [][]byte, header http.Header) (*http.Response, error) {
	if x.account.Overhead == 0 {
		x.account.Overhead = time.Since(x.began) - x.account.Held
	}
	return x.client.Send(x.ctx, x.method, x.route, header, body)
}

// finish accounts for the exchange. It is called exactly once.
func (x *exchange) finish(status int) {
	x.account.Status, x.account.Duration = status, time.Since(x.began)
	if x.turn != nil {
		x.account.StagePanic = string(x.turn.panicked)
	}
	x.finishWarming()
	// The recorder keeps what it is given, and must not keep all of this.
	account := x.account
	x.options.Recorder.Observe(&account)
}

// refuse answers with an error of thermos's own.
func (x *exchange) refuse(status int, cause string) *front.Response {
	if errors.Is(context.Cause(x.ctx), front.ErrClientLeft) {
		x.finish(statusClientLeft)
	} else {
		x.finish(status)
	}
	return errorResponse(x.route.Dialect, status, cause)
}

// unreachable answers for an upstream that did not.
func (x *exchange) unreachable(err error) *front.Response {
	if errors.Is(context.Cause(x.ctx), front.ErrShutdown) {
		return x.refuse(http.StatusServiceUnavailable, front.ErrShutdown.Error())
	}
	if x.ctx.Err() == nil {
		x.options.Log.Warn("the upstream failed", "upstream", x.account.Upstream, "error", err)
	}
	return x.refuse(http.StatusBadGateway, err.Error())
}

// passThrough relays a reply that thermos has no reason to read.
func (x *exchange) passThrough(response *http.Response, err error) *front.Response {
	if err != nil {
		return x.unreachable(err)
	}
	x.account.FirstByte = time.Since(x.began)
	body := &closeHook{response.Body, func() { x.finish(response.StatusCode) }}
	return &front.Response{Status: response.StatusCode, Header: response.Header, Stream: body, Length: response.ContentLength}
}

// closeHook is a body that calls closed after it has been closed.
type closeHook struct {
	io.ReadCloser
	closed func()
}

func (c *closeHook) Close() error {
	defer c.closed()
	return c.ReadCloser.Close()
}
