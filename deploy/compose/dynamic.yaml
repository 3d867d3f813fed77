# Temporal's dynamic configuration. The stock poll rates add 50 ms to every task.
history.transferProcessorMaxPollRPS: [{value: 10000}]
history.timerProcessorMaxPollRPS: [{value: 10000}]
history.visibilityProcessorMaxPollRPS: [{value: 10000}]
frontend.namespaceRPS.visibility: [{value: 1000}]
matching.numTaskqueueReadPartitions: [{value: 1}]
matching.numTaskqueueWritePartitions: [{value: 1}]
matching.enableFairness: [{value: true}]
frontend.enableServerVersionCheck: [{value: false}]
# A worker that dies with a workflow task holds its run up for this long.
history.defaultWorkflowTaskTimeout: [{value: 3s}]
