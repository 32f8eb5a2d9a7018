package proxy

import (
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/thermos-proxy/thermos/deferload"
	"github.com/thermos-proxy/thermos/internal/conv"
	"github.com/thermos-proxy/thermos/internal/wire"
	"github.com/thermos-proxy/thermos/proxy/upstream"
)

// errNeedsLedger is answered with a status that clients retry.
var errNeedsLedger = errors.New("the ledger is unreachable, and this conversation's reasoning is bound to what it holds; try again")

// prepare decides what to send. It fails only if nothing valid can be.
func (x *exchange) prepare(request *wire.Request) error {
	x.request, x.account.Client = request, &request.View
	x.account.Model = cmp.Or(x.route.Deployment, request.Model)
	a := arrival{
		view: &request.View, now: x.account.Start, dry: x.route.Endpoint != upstream.Generate,
		abilities:       x.options.Models.Abilities(x.route.Upstream.Profile, x.account.Model, x.route.Dialect),
		credential:      x.live.ledger.Credential(upstream.Credential(x.header, x.route.URL.RequestURI())),
		freeToolChanges: wire.ChangesToolsFreely(x.route.Dialect, x.header),
	}
	x.account.Abilities, x.account.Credential = a.abilities, a.credential

	if err := x.rewrite(a); err != nil {
		x.ledgerFault(err)
		if x.turn == nil && !errors.As(err, &unneededError{}) && a.abilities.BindsReasoning && conv.Holds(request.History, (*conv.Block).Signed) {
			return errNeedsLedger
		}
	}
	return nil
}

// rewrite sets the turn and its changes. A panic counts as a ledger that failed, so the request still goes if it can.
func (x *exchange) rewrite(a arrival) (err error) {
	defer func() {
		if recover() != nil {
			x.turn, x.would, x.changes = nil, nil, wire.Changes{}
			err = fmt.Errorf("its records could not be replayed: %s", debug.Stack())
		}
	}()
	if x.turn, err = x.plan(x.live, a); x.turn != nil {
		x.changes = x.turn.changes(x.request)
		x.note(x.turn)
	}
	if x.shadow != nil && !a.dry {
		x.observe(a)
	}
	return err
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
		x.account.NewBeta = x.account.NewBeta || e.Kind == conv.ToolChange && !t.situation.FreeToolChanges
	}
}

func (x *exchange) ledgerFault(err error) {
	if x.ctx.Err() == nil && !x.account.LedgerFault {
		x.account.LedgerFault = true
		x.options.Log.Error("the ledger failed", "error", err)
	}
}
