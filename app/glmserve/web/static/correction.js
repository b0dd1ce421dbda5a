// Reading a dataset's file again, with the options that it was given and those set now.

import { FieldError, enter, fieldsIn, readFields, summarise } from "./fields.js";
import { ROOT, call, on, onSubmit } from "./requests.js";

// What was said about one sheet says nothing about another.
on("input", "#reread-sheet", (sheet) => {
  for (const field of fieldsIn(sheet.form)) {
    if (field !== sheet && field.dataset.path !== "missing_token") enter(field, "");
  }
  summarise(sheet.form);
});

onSubmit("#reread", async (form) => {
  const options = readFields(form);
  const { column, type, gap } = form.elements;
  if (!column.value && (type.value || gap.value)) throw new FieldError(column, "choose one.");
  if (column.value && !type.value && !gap.value) throw new FieldError(type, "choose a type, or say what means missing.");
  if (type.value) {
    const others = (options.column_type ?? []).filter((entry) => entry.replace(/:\w+$/, "") !== column.value);
    options.column_type = [...others, `${column.value}:${type.value}`];
  }
  if (gap.value.includes(":")) throw new FieldError(gap, "it can't hold a colon. Put it under “Missing token”.");
  if (gap.value) options.column_missing = [...(options.column_missing ?? []), `${column.value}:${gap.value}`];
  const { id } = await call("POST", `/datasets/${form.dataset.dataset}/reread`, options);
  location.assign(`${ROOT}/datasets/${id}`);
});
