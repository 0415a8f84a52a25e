import { showCurrency } from "../usage/currency";

showCurrency();
