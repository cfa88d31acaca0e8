-- brandonpark, and 10 x 10 x 10,000 names like ada_novak42.
INSERT INTO users (username) VALUES ('brandonpark');

INSERT INTO users (username)
SELECT given || '_' || family || number
FROM unnest('{ada,bo,chen,dara,emil,fatima,gus,hana,ivan,jo}'::text[]) given,
     unnest('{khan,lee,meyer,novak,okafor,park,quinn,rossi,silva,tan}'::text[]) family,
     generate_series(1, 10000) number;
