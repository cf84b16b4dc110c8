// The controller reconciles KServe's InferenceServices, InferenceGraphs, TrainedModels and multi-model runtimes.
package main

import (
	"modelwright.dev/modelwright/cmd/internal/timerslack"
	"modelwright.dev/modelwright/pkg/reconciler"
	"modelwright.dev/modelwright/pkg/reconciler/inferencegraph"
	"modelwright.dev/modelwright/pkg/reconciler/inferenceservice"
	"modelwright.dev/modelwright/pkg/reconciler/namespace"
	"modelwright.dev/modelwright/pkg/reconciler/servingruntime"
	"modelwright.dev/modelwright/pkg/reconciler/trainedmodel"
)

func main() {
	timerslack.Widen()
	reconciler.Main(
		inferenceservice.NewController,
		inferencegraph.NewController,
		trainedmodel.NewController,
		servingruntime.NewController,
		namespace.NewController,
	)
}
