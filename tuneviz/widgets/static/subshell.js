// The browser's half of subshell.py, which explains it.

async function answerWhileBusy(model) {
  const moves = model.get("urgent_ids").map(async (id) => {
    const comm = (await model.widget_manager.get_model(id)).comm?.jsServicesComm;
    if (!comm?.subshellStarted || comm.subshellId) return;
    comm.commsOverSubshells = "perCommTarget";
    await comm.subshellStarted;
  });
  // A kernel without subshells never starts one, and then messages just wait their turn.
  const patience = new Promise((resolve) => setTimeout(resolve, 1500));
  await Promise.race([Promise.allSettled(moves), patience]);
}

function tell(model, message, buffers) {
  try {
    model.send(message, undefined, buffers);
  } catch {
    // The kernel has gone, and the page keeps what it last showed.
  }
}
