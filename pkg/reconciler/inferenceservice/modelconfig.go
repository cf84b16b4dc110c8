package inferenceservice

import (
	"context"
	"errors"
	"time"

	"github.com/kserve/kserve/pkg/apis/serving/v1beta1"
	"github.com/kserve/kserve/pkg/constants"
	corev1 "k8s.io/api/core/v1"

	"modelwright.dev/modelwright/pkg/child"
	"modelwright.dev/modelwright/pkg/models"
	"modelwright.dev/modelwright/pkg/reconciler"
	"modelwright.dev/modelwright/pkg/reconciler/inferenceservice/resources"
	"modelwright.dev/modelwright/pkg/spec"
)

// listInterval spaces the writes to one models.json, so that a burst of models shares a few.
const listInterval = 500 * time.Millisecond

// reconcileModelConfig is the only writer of a service's models.json, which it derives from the TrainedModels.
func (p *pass) reconcileModelConfig(ctx context.Context) {
	if p.mode == "" || p.mode == constants.ModelMeshDeployment {
		return
	}
	parent, err := spec.WithDefaults(p.isvc, p.mode, p.cfg)
	if err != nil || !resources.MultiModel(parent) {
		return
	}
	key, kind := reconciler.KeyOf(p.isvc), p.Kinds.ModelConfig
	want := resources.MakeModelConfig(p.isvc, "")
	p.wanted.Insert(childKey{kind, want.Name})

	// KServe's list lacks the label that our cache selects on, and must be read before it is replaced.
	live, err := p.children.Find(ctx, kind, reconciler.KeyOf(want), p.isvc.Status.DeploymentMode != "")
	if err != nil {
		p.errs = append(p.errs, err)
		return
	}
	var present string
	if live != nil && p.children.Owns(live) {
		present = live.(*corev1.ConfigMap).Data[constants.ModelConfigFileName]
	}

	list := models.Allot(parent, p.ModelsOf(key), present).JSON
	if _, fresh := p.freshLists.Get(key); fresh && list != present && present != "" {
		p.queue.After(key, listInterval)
		list = present
	} else if list != present && present != "" && p.children.Mode == child.Write {
		p.freshLists.Set(key, nil, listInterval)
	}
	want.Data[constants.ModelConfigFileName] = list
	p.modelConfig = p.apply(ctx, []child.Object{want}, "").err
}

// withModelConfig blames the predictor, whose pods mount the list, for what went wrong with it.
func (p *pass) withModelConfig(component v1beta1.ComponentType, o outcome) outcome {
	if component == v1beta1.PredictorComponent && isObstacle(p.modelConfig) {
		o.err = errors.Join(o.err, p.modelConfig)
	}
	return o
}
