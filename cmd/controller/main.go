// The controller reconciles KServe's InferenceServices, TrainedModels and multi-model runtimes.
package main

import (
	"modelwright.dev/modelwright/pkg/reconciler"
	"modelwright.dev/modelwright/pkg/reconciler/inferenceservice"
	"modelwright.dev/modelwright/pkg/reconciler/namespace"
	"modelwright.dev/modelwright/pkg/reconciler/servingruntime"
	"modelwright.dev/modelwright/pkg/reconciler/trainedmodel"
)

func main() {
	reconciler.Main(
		inferenceservice.NewController,
		trainedmodel.NewController,
		servingruntime.NewController,
		namespace.NewController,
	)
}
