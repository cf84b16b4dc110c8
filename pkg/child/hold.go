package child

import (
	"context"
	"errors"
)

// hold is the decision to leave a workload's pod template as it is.
type hold struct {
	held bool
	// template and generation go into the record.
	template   string
	generation int64
	// previewed is the server's version of what we want, if deciding took a dry run.
	previewed Object
}

// decideHold keeps pods running in two cases: the old controller made the template and ours differs,
// or the parent is frozen and the difference is not the user's own edit.
func (a *attempt) decideHold(ctx context.Context, live Object) (hold, error) {
	if a.kind.template == nil {
		return hold{}, nil
	}
	recorded := a.old.Want != ""
	unedited := recorded && a.old.Basis == a.basis
	inherited := !recorded && !wroteTemplate(live) || unedited && a.old.HeldAt != 0 && a.old.HeldAt == a.Generation
	if !inherited && !a.Frozen {
		return hold{}, nil
	}

	template := Hash(a.kind.template(a.want))
	switch {
	case !inherited && unedited && a.old.HeldAt != 0:
		return hold{held: true, template: template, generation: a.Generation}, nil
	case !inherited:
		return hold{held: unedited && template != a.old.Template, template: a.old.Template}, nil
	case a.Mode == Paused:
		return hold{held: recorded}, nil
	case template == a.old.Template:
		return hold{held: true, template: template, generation: a.Generation}, nil
	}

	meta, _ := a.mergeMeta(live)
	previewed, err := a.dryRun(ctx, a.successor(a.want, live, meta))
	if _, refused := errors.AsType[*Error](err); err != nil && !refused {
		return hold{}, err
	}
	// A template that the server refuses certainly differs from the one that runs.
	differs := err != nil || !a.sameTemplate(live, previewed)
	return hold{held: differs, template: template, generation: a.Generation, previewed: previewed}, nil
}

func (a *attempt) sameTemplate(x, y Object) bool {
	return Hash(a.kind.template(x)) == Hash(a.kind.template(y))
}
